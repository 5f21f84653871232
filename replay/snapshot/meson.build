sources += files(
  'method.c',
)
