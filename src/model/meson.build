core_sources += files('frame_kind.c', 'item.c', 'profile.c', 'run_info.c')
