# As work.py. With `objects`, each stretch makes a million objects instead.

def descend(levels)
  levels.zero? ? (0...200).sum { |number| number.to_s.size } : descend(levels - 1) + 1
end

def stretch
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  ARGV == ['objects'] ? 1_000_000.times { Object.new } : 2000.times { descend(20) }
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

$stdout.sync = true
if ARGV == ['turns']
  $stdin.each_line { puts stretch }
else
  shortest = Array.new(30) { stretch }.min
  puts "result #{shortest} #{Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)}"
end
