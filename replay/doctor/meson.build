sources += files(
  'doctor.c',
  'print.c',
  'probe.c',
  'reason.c',
  'request.c',
  'wording.c',
)
