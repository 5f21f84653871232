sources += files(
  'filter.c',
  'input.c',
  'lane.c',
  'panel.c',
  'session.c',
)
