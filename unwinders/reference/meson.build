sources += files(
  'apply.c',
  'by_code.c',
  'by_guess.c',
  'by_scan.c',
  'by_table.c',
  'check.c',
  'position.c',
  'site.c',
  'stride.c',
  'suspect.c',
  'trace.c',
  'walk.c',
)
