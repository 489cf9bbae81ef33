# Each folder adds its own sources, BPF programs and libraries.
collectors_sources = files('registry.cpp')
collectors_uses = [recording]
bpf_programs = []
subdir('import')
subdir('probes')
subdir('stacks')
subdir('tasks')
subdir('tracefs')
subdir('userspace')
subdir('waits')
subdir('tabs/why')
subdir('tabs/stuck')
subdir('tabs/sched')
subdir('tabs/faults')
subdir('tabs/locks')
subdir('tabs/io')
subdir('tabs/memory')
