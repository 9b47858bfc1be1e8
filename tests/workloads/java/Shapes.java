package demo;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.MessageDigest;
import java.util.concurrent.ThreadFactory;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

/** Gives SECONDS of CPU time to each of the named kinds of frame, on a thread of that name. */
public class Shapes {
    interface Step {
        long take(long x);
    }

    abstract static class Base implements Step {
        abstract long more(long x);
    }

    static class A extends Base {
        public long take(long x) { return x + 1; }
        long more(long x) { return x + 2; }
    }

    static class B extends Base {
        public long take(long x) { return x * 3; }
        long more(long x) { return x * 5; }
    }

    static class C extends Base {
        public long take(long x) { return x ^ 7; }
        long more(long x) { return x ^ 9; }
    }

    static final Base[] BASES = {new A(), new B(), new C(), new A()};
    static final Step[] STEPS = BASES;
    static final byte[] FROM = new byte[16384], TO = new byte[16384];
    static final Object[] KEPT = new Object[65536];
    static MethodHandle handle;

    static long burn(long steps) {
        long x = Work.sink;
        for (long i = 0; i < steps; i++) x = x * 6364136223846793005L + (x >>> 7);
        return Work.sink = x;
    }

    /** Calls too small to be more than a prologue and an epilogue, through both kinds of table. */
    static void dispatch() {
        long x = 0;
        for (int i = 0; i < 50_000; i++) x = BASES[i & 3].more(STEPS[i & 3].take(x));
        Work.sink = x;
    }

    static long ping(int depth, long a, long b) {
        return depth == 0 ? a : pong(depth - 1, b, a) + 1;
    }

    static long pong(int depth, long a, long b) {
        long c = a + b, d = c * 3;
        return ping(depth, c, d) + 1;
    }

    /** The tests keep pong() interpreted, so every call here crosses an adapter. */
    static void adapters() {
        for (int i = 0; i < 2000; i++) Work.sink = ping(3, i, 1);
    }

    static long handled(long steps) {
        return burn(steps);
    }

    static void handles() throws Throwable {
        LongUnaryOperator lambda = steps -> {
            try {
                return (long) handle.invokeExact(steps);
            } catch (Throwable error) {
                throw new AssertionError(error);
            }
        };
        for (int i = 0; i < 500; i++) lambda.applyAsLong(500);
    }

    static void intrinsics() throws Exception {
        for (int i = 0; i < 300; i++) System.arraycopy(FROM, i & 7, TO, 0, FROM.length - 8);
        MessageDigest.getInstance("SHA-256").digest(FROM);
        new CRC32().update(FROM);
        for (int i = 0; i < 1000; i++) Work.sink += (long) Math.pow(Math.sin(i), 1.5);
    }

    static void garbage() {
        for (int i = 0; i < 20_000; i++) KEPT[i * 31 & 65535] = new Object[] {KEPT, new long[i & 63]};
    }

    static int thrower(int depth) {
        if (depth == 0) throw new IllegalStateException();
        return thrower(depth - 1) + 1;
    }

    static void exceptions() {
        for (int i = 0; i < 100; i++) {
            try {
                thrower(4);
            } catch (IllegalStateException expected) {
                Work.sink++;
            }
        }
    }

    static class Only {
        void act(Work work) {
            if (work != null) invalidate(work);
        }
    }

    static class Second extends Only {
        void act(Work work) {}
    }

    static Only only = new Only();

    static void invalidate(Work work) {
        try {
            Class.forName("demo.Shapes$Second");
        } catch (ClassNotFoundException error) {
            throw new AssertionError(error);
        }
        while (work.isLeft()) burn(200_000);
    }

    static void inlined(Work work) {
        only.act(work);
    }

    static void optimistic(Work work) {
        inlined(work);
    }

    /** Stays below a compiled frame that the loading of a class has made invalid. */
    static void deoptimized(Work work) {
        for (int i = 0; i < 20_000; i++) optimistic(null);
        optimistic(work);
    }

    static native void down(long steps);

    static void up(long steps) {
        burn(steps);
    }

    static void jni() {
        for (int i = 0; i < 100; i++) down(2000);
    }

    static void deep(int depth) {
        if (depth == 0) burn(200_000);
        else deep(depth - 1);
    }

    static void mounted(boolean yields) {
        if (yields) Thread.yield();
        burn(20_000);
    }

    static void nested(int depth, boolean yields, long a, long b, long c, long d, long e, long f) {
        if (depth == 0) mounted(yields);
        else nested(depth - 1, yields, b, c, d, e, f, a);
    }

    /** Virtual threads have no CPU clock, so this counts rounds. Some arguments go on the stack. */
    static void virtual(double seconds, boolean yields) throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        ThreadFactory factory = (ThreadFactory)
                Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        Thread thread = factory.newThread(() -> {
            for (int i = 0; i < seconds * 40_000; i++) nested(5, yields, i, 1, 2, 3, 4, 5);
        });
        thread.start();
        thread.join();
    }

    static void repeat(String kind, double seconds) throws Throwable {
        for (Work work = new Work(seconds); work.isLeft(); ) {
            switch (kind) {
                case "dispatch": dispatch(); break;
                case "adapters": adapters(); break;
                case "handles": handles(); break;
                case "intrinsics": intrinsics(); break;
                case "garbage": garbage(); break;
                case "exceptions": exceptions(); break;
                case "deoptimized": deoptimized(work); break;
                case "jni": jni(); break;
                case "deep": deep(600); break;
                case "virtual": virtual(seconds, false); return;
                case "yielding": virtual(seconds, true); return;
                default: throw new IllegalArgumentException(kind);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        double seconds = Double.parseDouble(arguments[0]);
        handle = MethodHandles.lookup()
                .findStatic(Shapes.class, "handled", MethodType.methodType(long.class, long.class));
        new Work(0).isLeft();
        for (String kind : arguments[1].split(",")) {
            if (kind.equals("jni")) System.load(System.getProperty("library"));
            Thread thread = new Thread(() -> {
                try {
                    repeat(kind, seconds);
                } catch (Throwable error) {
                    error.printStackTrace();
                    System.exit(1);
                }
            }, kind);
            thread.start();
            thread.join();
        }
    }
}
