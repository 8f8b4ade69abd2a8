executable('gaps', 'gaps.c')
executable('pairs', 'pairs.c')
executable('stopwatch', 'stopwatch.c')
