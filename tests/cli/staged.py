"""Recordings with odd names, periods and places, staged from the demo's records."""
import struct
import sys

from conftest import ROOT

sys.path.append(str(ROOT))
from tests.bench import synthetic  # noqa: E402

PID = synthetic.FIRST_PID
JIT = 0x5000_0000
JIT_FUNCTION_SIZE = 16
SIZE_AT, PERIOD_AT = 6, 40
DUMP_SIZE = 8192
NUMBER = struct.Struct("<Q")


class Stage(synthetic.Recorder):
    def __init__(self, here):
        super().__init__()
        self.folder = here.folder

    def comm(self, name):
        return self.record(synthetic.COMM, 0, PID, struct.pack("<II16s", PID, PID, name))

    def jit(self, names):
        """Maps anonymous code that holds a function for each name."""
        size = JIT_FUNCTION_SIZE
        lines = (b"%x %x %s\n" % (JIT + size * i, size, name) for i, name in enumerate(names))
        (self.folder / f"perf-{PID}.map").write_bytes(b"".join(lines))
        body = struct.pack("<IIQQQ24xII8s", PID, PID, JIT, 1 << 24, 0, 5, 2, b"//anon")
        return self.record(synthetic.MMAP2, 2, PID, body)

    def demo_sample(self):
        return self.sample(PID)

    def jit_sample(self, function, period=None):
        """The demo's next sample, moved into a function of `jit`, and with a dump of one word."""
        head, _, rest = self.sample(PID).partition(NUMBER.pack(DUMP_SIZE))
        head = head.replace(head[8:16], NUMBER.pack(JIT + JIT_FUNCTION_SIZE * function))
        dump = struct.pack("<QQQ", NUMBER.size, 0, NUMBER.size)
        sample = bytearray(head + dump + rest[DUMP_SIZE + NUMBER.size:])
        struct.pack_into("<H", sample, SIZE_AT, len(sample))
        if period is not None:
            NUMBER.pack_into(sample, PERIOD_AT, period)
        return sample

    def save(self, script):
        """`script` yields the records that follow the demo's start. Returns the arguments."""
        def records():
            yield from self.execute(PID)
            yield from script

        self.write(self.folder / "staged.data", records())
        return ["staged.data", "--symfs", synthetic.SYSROOT, "--search-path", self.folder]
