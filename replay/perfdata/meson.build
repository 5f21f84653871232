sources += files(
  'attr.c',
  'features.c',
  'header.c',
  'input.c',
  'merge.c',
  'reader.c',
  'record.c',
  'scan.c',
  'scout.c',
  'survey.c',
  'unpack.c',
  'writer.c',
)
