# Debian's pytest belongs to its own Python, which need not be the first on the PATH.
pytest = find_program('pytest-3', 'pytest')

# A test named NAME is test_NAME.py.
cli_tests = [
  'demo',
]

foreach name : cli_tests
  test(
    name,
    pytest,
    args: ['-q', '-rs', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
    env: {'UNWIND_REPLAY': program.full_path(), 'PYTHONDONTWRITEBYTECODE': '1'},
    suite: 'cli',
    timeout: 600,
  )
endforeach
