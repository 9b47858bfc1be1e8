/** What python/calls_java.py calls. */
public class Guest {
    static volatile long sink;

    static void inner() {
        for (int i = 0; i < 100000; i++) sink += i;
    }

    public static void outer() {
        for (int i = 0; i < 20; i++) inner();
    }
}
