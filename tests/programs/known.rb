# Ruby whose true profile is known, with the scenarios of known.py.

def now
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

def spin(seconds)
  finish = now + seconds
  while now < finish
    i = 0
    i += 1 while i < 2000
  end
end

def three = spin(0.003)
def one = spin(0.001)

def shares
  round = 0
  while (round += 1) <= 400
    three
    one
  end
end

def x
  i = 0
  i += 1 while i < 10
end

def y
  i = 0
  i += 1 while i < 10
end

def a = x
def b = y

def alternate
  finish = now + 0.5
  while now < finish
    i = 0
    while (i += 1) < 1000
      a
      b
    end
  end
end

def called_back = spin(0.01)
def calls_c(function, closure) = function.call(closure)

def callback
  require 'fiddle'
  address = Fiddle.dlopen(ARGV[1])['call_back']
  function = Fiddle::Function.new(address, [Fiddle::TYPE_VOIDP], Fiddle::TYPE_VOID)
  closure = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_VOID, []) { called_back }
  20.times { calls_c(function, closure) }
end

def produce
  while true
    spin(0.005)
    Fiber.yield
  end
end

def fiber
  producer = Fiber.new { produce }
  50.times { producer.resume }
end

def in_thread = spin(0.2)
def in_child = spin(0.2)

def family
  Thread.new { in_thread }.join
  unless fork
    in_child
    exit!(0)
  end
  Process.wait
  system(RbConfig.ruby, __FILE__, 'in_child', exception: true)
end

def 名前 = spin(0.1)
def größe = 名前

# The first statements put the two calls past the counted part of the index of lines.
def lines
  round = 0
  round += [round, round, round, round, round, round, round, round, round, round].sum
  round += [round, round, round, round, round, round, round, round, round, round].sum
  while (round += 1) <= 10
    spin(0.01) # first line
    spin(0.01) # second line
  end
end

def even = spin(0.002)
def odd = spin(0.002)

def churn
  source = 'source_' * 40
  150.times do |i|
    eval("def made_#{i} = #{i.odd? ? 'odd' : 'even'}; made_#{i}; undef made_#{i}", nil, source + i.to_s)
    GC.compact if i % 10 == 0
  end
end

def naps = sleep(0.4)

def collects
  kept = Array.new(200_000) { [] }
  finish = now + 0.3
  GC.start while now < finish
  kept
end

def contends
  thread = Thread.new { in_thread }
  spin(0.3)
  thread.join
  naps
end

def deep(levels = 1500) = levels.zero? ? spin(0.1) : deep(levels - 1)

def sleeper = sleep(600)

def serves
  Thread.new { sleeper }
  puts 'ready'
  $stdout.flush
  while true
    three
    one
  end
end

module Shop
  Order = Class.new
end

def orders = 3_000_000.times { Shop::Order.new }
def lists = 1_000_000.times { [] }

def objects
  orders
  lists
end

def ractors
  Warning[:experimental] = false
  workers = Array.new(4) { Ractor.new { Array.new(100_000) { Object.new }.size } }
  puts(workers.sum { |worker| worker.respond_to?(:value) ? worker.value : worker.take })
end

send(ARGV[0].dup.force_encoding('UTF-8'))
