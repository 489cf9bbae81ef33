guest_programs += executable('trouble', 'trouble.cpp')
