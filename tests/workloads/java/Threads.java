package demo;

/** Threads with long names, each of which runs a method of its own. */
public class Threads {
    static void burn() {
        for (Work work = new Work(0.06); work.isLeft(); )
            for (int i = 0; i < 10_000; i++) Work.sink++;
    }

    static void first() { burn(); }
    static void second() { burn(); }
    static void latin() { burn(); }
    static void wide() { burn(); }
    static void before() { burn(); }
    static void after() { burn(); }
    static void itself() { burn(); }

    public static void main(String[] arguments) throws InterruptedException {
        itself();
        Thread[] threads = {
            new Thread(Threads::first, "http-nio-8080-exec-1"),
            new Thread(Threads::second, "http-nio-8080-exec-2"),
            new Thread(Threads::latin, "größe-of-over-fifteen-bytes"),
            new Thread(Threads::wide, "大小-𐐀-of-over-fifteen-bytes"),
            new Thread(() -> {
                before();
                Thread.currentThread().setName("another-request-of-that-worker");
                after();
            }, "a-worker-on-request-1"),
        };
        for (Thread thread : threads) thread.start();
        for (Thread thread : threads) thread.join();
    }
}
