package cliquescope;

import java.util.ArrayDeque;
import java.util.Deque;
import org.neo4j.procedure.TerminationGuard;

/** Keeps idle workers, and limits how many calls compute at once. */
final class Pool {
    private static final Deque<Worker> IDLE = new ArrayDeque<>();
    private static final Deque<Object> WAITING = new ArrayDeque<>();
    private static Settings settings;
    private static int computing;

    private Pool() {}

    /** Waits for a turn. Settings that have changed apply from this call on. */
    static synchronized Settings enter(TerminationGuard guard) {
        var latest = Settings.read();
        int turns = latest.workers();
        if (!latest.equals(settings)) {
            settings = latest;
            IDLE.forEach(Worker::end);
            IDLE.clear();
        }
        var ticket = new Object();
        WAITING.add(ticket);
        try {
            while (computing >= turns || WAITING.peek() != ticket) {
                guard.check();
                Pool.class.wait(50);
            }
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new RuntimeException("The call was interrupted");
        } finally {
            WAITING.remove(ticket);
            Pool.class.notifyAll();
        }
        computing++;
        return latest;
    }

    static synchronized void leave() {
        computing--;
        Pool.class.notifyAll();
    }

    /** The one used last, whose derived data is likeliest to hold, or else null. */
    static synchronized Worker takeIdle() {
        IDLE.removeIf(worker -> !worker.isAlive());
        return IDLE.poll();
    }

    static synchronized void giveBack(Worker worker, Settings startedWith) {
        if (startedWith.equals(settings) && IDLE.size() < settings.workers()) {
            IDLE.push(worker);
        } else {
            worker.end();
        }
    }
}
