datadir = get_option('datadir')
install_data(
  'unwind-replay.bash',
  rename: 'unwind-replay',
  install_dir: datadir / 'bash-completion/completions',
)
install_data(
  'unwind-replay.zsh',
  rename: '_unwind-replay',
  install_dir: datadir / 'zsh/site-functions',
)

scdoc = find_program('scdoc', native: true, required: get_option('man'))
manual = []
if scdoc.found()
  manual += custom_target(
    input: 'unwind-replay.1.scd',
    output: 'unwind-replay.1',
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
