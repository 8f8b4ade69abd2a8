core_sources += files('frame_kind.c', 'profile.c', 'run_info.c')
