sources += files(
  'json.c',
  'json_summary.c',
  'json_trace.c',
  'json_writer.c',
  'page.c',
  'report.c',
  'text.c',
  'text_frames.c',
  'text_sample.c',
  'text_scene.c',
  'text_summary.c',
  'text_trace.c',
)
