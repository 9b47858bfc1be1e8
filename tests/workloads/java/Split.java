package demo;

/** Splits SECONDS of CPU time 50:30:20 on a thread called "work", in rounds of STEPS steps. */
public class Split {
    static long burn(long steps) {
        long x = Work.sink;
        for (long i = 0; i < steps; i++) x = x * 6364136223846793005L + (x >>> 7); // in burn
        return x;
    }

    static void half(long steps) {
        Work.sink = burn(steps * 5); // in half
    }

    static void third(long steps) {
        Work.sink = burn(steps * 3);
    }

    static void fifth(long steps) {
        Work.sink = burn(steps * 2);
    }

    static void round(long steps) {
        half(steps); // in round
        third(steps);
        fifth(steps);
    }

    static void spin(double seconds, long steps) {
        for (Work work = new Work(seconds); work.isLeft(); )
            for (int i = 0; i < 500; i++) round(steps);
    }

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[0]);
        long steps = Long.parseLong(arguments[1]);
        new Work(0).isLeft();
        new Thread(() -> spin(seconds, steps), "work").start();
        System.out.println("started");
    }
}
