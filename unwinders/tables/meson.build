sources += files(
  'encode.c',
  'entry.c',
  'exidx.c',
  'exidx_program.c',
  'expression.c',
  'index.c',
  'operation.c',
  'program.c',
  'row.c',
  'tables.c',
)
