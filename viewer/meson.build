# Each entry point, with its style sheet, becomes a header of strings: report_assets.h and so on.
esbuild = find_program('esbuild')
embed = [find_program('python3'), files('../scripts/embed.py')]

viewer_modules = files(
  'canvas.ts',
  'chart.css',
  'chart.ts',
  'colours.ts',
  'controls.ts',
  'data.ts',
  'dom.ts',
  'findings.ts',
  'flame.ts',
  'flame_page.css',
  'format.ts',
  'header.ts',
  'help.ts',
  'labels.ts',
  'ladder.ts',
  'layout.ts',
  'metric_cards.ts',
  'metric_data.ts',
  'model/activity.ts',
  'model/allocators.ts',
  'model/cache.ts',
  'model/facets.ts',
  'model/frames.ts',
  'model/gpu.ts',
  'model/names.ts',
  'model/profile.ts',
  'model/rows.ts',
  'model/shapes.ts',
  'model/tree.ts',
  'other_pages.css',
  'page.css',
  'pages/comparison_table.ts',
  'pages/flame_page.ts',
  'pages/function_panels.ts',
  'pages/gpu_page.ts',
  'pages/graphs.ts',
  'pages/memory_page.ts',
  'pages/metrics_page.ts',
  'pages/source_listing.ts',
  'scene.ts',
  'search.ts',
  'strip.ts',
  'table.css',
  'table.ts',
  'timeline.css',
  'timeline/counter_lanes.ts',
  'timeline/item_lanes.ts',
  'timeline/painter.ts',
  'timeline/picks.ts',
  'timeline/thread_lanes.ts',
  'timeline/timeline_page.ts',
  'tooltip.ts',
  'tsconfig.json',
  'view.ts',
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
