datadir = get_option('datadir')
install_data('kerntop.bash', rename: 'kerntop', install_dir: datadir / 'bash-completion/completions')
install_data('_kerntop', install_dir: datadir / 'zsh' / (get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'))
install_data('kerntop.alerts.yml', 'kerntop.schema.json', install_dir: datadir / 'kerntop')
configure_file(
  input: 'kerntop.service.in',
  output: 'kerntop.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: get_option('unitdir'),
)
