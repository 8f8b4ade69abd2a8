executable('gaps', 'gaps.c')
executable('stopwatch', 'stopwatch.c')
