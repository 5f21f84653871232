sources += files(
  'alloc.c',
  'cursor.c',
  'error.c',
  'file.c',
  'hash.c',
  'json.c',
  'output.c',
  'text.c',
)
