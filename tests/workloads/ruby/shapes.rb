# Call trees whose shape is known: ruby shapes.rb SHAPE CPU_SECONDS
# With HOLD set, it starts once its standard input has ended.

def repeat(seconds)
  deadline = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
  yield while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
end

module Work
  def self.spin(count) # spin starts
    i = 0
    i += 1 while i < count # spin loops
  end

  module Mixin
    def third(unit)
      [3].each { |n| [n].each { Work.spin(n * unit) } }
    end
  end

  class Tree
    include Mixin

    def half(unit)
      Work.spin(5 * unit) # half calls
    end

    define_method(:五分之一) { |unit| Work.spin(2 * unit) }

    def cycle(unit)
      half(unit) if due?(0.5)
      third(unit) if due?(0.3)
      五分之一(unit) if due?(0.2)
    end

    # The same loop can be much slower at another depth of the stack, so turns go by the clock.
    def due?(share)
      now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
      @spent[@turn] += now - @since if @turn
      @since = now
      @turn = (share if @spent[share] <= share * @spent.values.sum)
    end

    def initialize = @spent = Hash.new(0.0)
  end
end

def split(seconds)
  tree = Work::Tree.new
  # Short cycles first, so that a JIT compiles all of it.
  100.times { tree.cycle(1) }
  puts "ready"
  $stdout.flush
  # Cycles of some milliseconds, so that little time goes to anything else.
  unit = RUBY_DESCRIPTION.include?("JIT") ? 1_000_000 : 150_000
  repeat(seconds) { tree.cycle(unit) }
end

def in_thread(seconds) = repeat(seconds) { Work.spin(1_000_000) }
def in_fiber(seconds) = repeat(seconds) { Work.spin(1_000_000) }

def threads(seconds)
  thread = Thread.new { in_thread(seconds) }
  Fiber.new { in_fiber(seconds) }.resume
  thread.join
end

def enumerator(seconds)
  Enumerator.new { |out| out << in_fiber(seconds) }.next
end

def compare(left, right)
  "left" =~ /f/ # The match takes the place of the frame's method entry.
  Work.spin(1_000_000)
  left <=> right
end

def sorting(seconds) = repeat(seconds) { [3, 1, 2].sort { |a, b| compare(a, b) } }

# One thread collects, while another compresses without the interpreter's lock.
def garbage(seconds)
  require "zlib"
  text = Random.bytes(1 << 20)
  thread = Thread.new { repeat(seconds) { Zlib.deflate(text) } }
  repeat(seconds) { GC.start }
  thread.join
end

# Code that is freed, and whose memory other code then takes. Each name is in its file's name.
def churn(seconds)
  serial = 0
  repeat(seconds) do
    name = "made_#{serial += 1}"
    owner = Class.new
    owner.class_eval("def #{name} = Work.spin(50_000)", "#{name}.rb")
    owner.new.send(name)
    GC.start(full_mark: false) if serial % 8 == 0
  end
end

# A method that is long enough for the second part of Ruby's index of lines.
def long(seconds)
  eval("def long_body(x)\n#{"x += 1\n" * 400}Work.spin(1_000_000)\nx\nend", binding, "long.rb", 1)
  repeat(seconds) { long_body(0) }
end

# A JIT never runs out of methods to compile.
def compiling(seconds)
  puts "ready"
  $stdout.flush
  repeat(seconds) do
    owner = Class.new
    owner.class_eval("def fresh(n) = n#{" + n" * 20}")
    20.times { owner.new.fresh(1) }
  end
end

def nap = sleep(0.002)
def naps(_seconds) = 100.times { nap }

def descend(depth, seconds) = depth.zero? ? in_thread(seconds) : descend(depth - 1, seconds)
def deep(seconds) = descend(500, seconds)

if ENV["HOLD"]
  puts "held"
  $stdout.flush
  $stdin.read
end
send(ARGV[0], Float(ARGV[1]))
exit!(0)
