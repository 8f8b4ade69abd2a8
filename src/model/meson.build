core_sources += files('profile.c', 'run_info.c')
