# As work.py. With an argument, each stretch makes a million objects instead.

def descend(levels)
  levels.zero? ? (0...200).sum { |number| number.to_s.size } : descend(levels - 1) + 1
end

def stretch
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  ARGV.empty? ? 2000.times { descend(20) } : 1_000_000.times { Object.new }
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

shortest = Array.new(30) { stretch }.min
puts "result #{shortest} #{Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)}"
