// java Turns HOW SECONDS: known stacks and shares. `natives` needs turns.c as ./libturns.so.
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;

public class Turns {
    static volatile long sink;

    static native void viaNative();

    static long step(long x) {
        x ^= x << 13;
        x ^= x >>> 7;
        return x ^ x << 17;
    }

    static void heavy() {
        long x = sink | 1;
        for (long i = 0; i < 300_000; i++) x = step(x); // line of heavy
        sink = x;
    }

    static void light() {
        long x = sink | 1;
        for (long i = 0; i < 100_000; i++) x = step(x);
        sink = x;
    }

    static void calledBack() {
        heavy();
    }

    static void split(long end) {
        while (System.nanoTime() < end) {
            heavy();
            light();
        }
    }

    // The two compile to the same code, so only the caller tells which of them runs.
    public static class Alpha implements Runnable {
        public static volatile long sink;

        public void run() {
            for (long i = 0; i < 20_000; i++) sink = i;
        }
    }

    public static class Omega implements Runnable {
        public static volatile long sink;

        public void run() {
            for (long i = 0; i < 20_000; i++) sink = i;
        }
    }

    static void runAlpha(Runnable it, long end) {
        while (System.nanoTime() < end) it.run();
    }

    static void runOmega(Runnable it, long end) {
        while (System.nanoTime() < end) it.run();
    }

    static void loadOnce(boolean isAlpha, long ms) throws Exception {
        URL[] path = {Turns.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            Class<?> loaded = loader.loadClass(isAlpha ? "Turns$Alpha" : "Turns$Omega");
            Runnable it = (Runnable) loaded.getConstructor().newInstance();
            if (isAlpha) runAlpha(it, System.nanoTime() + ms * 1_000_000);
            else runOmega(it, System.nanoTime() + ms * 1_000_000);
        }
    }

    static void nap() throws Exception {
        Thread.sleep(600_000);
    }

    public static void main(String[] arguments) throws Exception {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[1]));
        switch (arguments[0]) {
            case "serves":
                Thread napper = new Thread(() -> {
                    try {
                        nap();
                    } catch (Exception e) {
                    }
                }, "napper");
                napper.setDaemon(true);
                napper.start();
                split(System.nanoTime() + 500_000_000);
                new File("ready").createNewFile();
                split(end);
                break;
            case "natives":
                System.load(new File("libturns.so").getAbsolutePath());
                while (System.nanoTime() < end) viaNative();
                break;
            case "unloads":
                for (int round = 0; System.nanoTime() < end; round++) {
                    loadOnce(round % 2 == 0, round % 5 < 3 ? 10 : 150);
                    System.gc();
                }
                break;
            case "compiles":
                new File("ready").createNewFile();
                while (System.nanoTime() < end) {
                    javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", "compiled", arguments[2]);
                }
                break;
            case "virtual":
                Runnable yields = () -> {
                    while (System.nanoTime() < end) {
                        split(System.nanoTime() + 1);
                        heavy();
                        Thread.yield();
                    }
                };
                ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, yields)).join();
                break;
            default:
                split(end);
        }
    }
}
