findings_sources = files(
  'appetites.cpp',
  'blind.cpp',
  'concerns.cpp',
  'explanation.cpp',
  'finding.cpp',
  'findings.cpp',
  'hangs.cpp',
  'incidents.cpp',
  'inquiry.cpp',
  'lock_words.cpp',
  'loss_weights.cpp',
  'loss_words.cpp',
  'losses.cpp',
  'ranking.cpp',
  'socket_facts.cpp',
)
findings_parts = [static_library('findings', findings_sources, dependencies: model)]
foreach folder : ['rules', 'pages']
  findings_sources = []
  subdir(folder)
  findings_parts += static_library('findings_' + folder, findings_sources, dependencies: model)
endforeach
findings = declare_dependency(link_with: findings_parts, dependencies: model)
