sources += files(
  'calls.c',
  'code.c',
  'derive.c',
  'directives.c',
  'flow.c',
  'landmarks.c',
  'state.c',
  'state_row.c',
)
