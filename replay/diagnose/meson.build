sources += files(
  'cause.c',
  'dump_size.c',
  'explain_fix.c',
  'explain_ruling.c',
  'explain_verdict.c',
  'gap.c',
  'gates.c',
  'hazard.c',
  'judge.c',
  'naming.c',
  'summary.c',
  'verdict.c',
)
