# Each entry point, with its style sheet, becomes a header of strings: report_assets.h and so on.
esbuild = find_program('esbuild')
embed = [find_program('python3'), files('../scripts/embed.py')]

viewer_modules = files(
  'chart.css',
  'chart.ts',
  'colours.ts',
  'data.ts',
  'dom.ts',
  'flame.ts',
  'format.ts',
  'frames.ts',
  'header.ts',
  'metric_cards.ts',
  'metric_data.ts',
  'page.css',
  'search.ts',
  'table.ts',
  'tooltip.ts',
  'tsconfig.json',
)

foreach page : ['report', 'svg', 'metrics']
  bundles = []
  foreach kind : [['ts', 'js'], ['css', 'css']]
    bundles += custom_target(
      input: page + '.' + kind[0],
      output: page + '.' + kind[1],
      depend_files: viewer_modules,
      command: [
        esbuild, '@INPUT@', '--outfile=@OUTPUT@', '--bundle', '--minify', '--target=es2020',
        '--log-level=warning',
      ],
    )
  endforeach
  core_sources += custom_target(
    input: bundles,
    output: page + '_assets.h',
    command: [embed, '@OUTPUT@', '@INPUT@'],
  )
endforeach
