package cliquescope;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.neo4j.procedure.TerminationGuard;

/** One Python process. It serves one call at a time, in frames over its standard streams. */
final class Worker {
    private static final byte[] CLOSED = new byte[0];
    private static final int MAX_FRAME_BYTES = 1 << 30;

    private final Process process;
    private final DataOutputStream input;
    private final BlockingQueue<byte[]> frames = new ArrayBlockingQueue<>(2);
    private final Thread frameReader;
    private final Thread errorReader;
    private volatile String lastError = "";
    Map<?, ?> greeting;

    /** The process has ended, or cannot be understood. */
    static final class Lost extends RuntimeException {
        private static final long serialVersionUID = 1;

        Lost(String message) {
            super(message);
        }
    }

    private Worker(Process process) {
        this.process = process;
        input = new DataOutputStream(process.getOutputStream());
        frameReader = daemon(this::readFrames);
        errorReader = daemon(this::readErrors);
    }

    static Worker start(Settings settings, TerminationGuard guard) {
        var builder = new ProcessBuilder(settings.python(), "-P", "-m", "cliquescope.worker");
        builder.environment().clear();
        builder.environment().putAll(settings.environment());
        Worker worker = null;
        try {
            worker = new Worker(builder.start());
            worker.greeting = (Map<?, ?>) ((List<?>) Decoder.decode(worker.receive(guard), null)).get(1);
        } catch (IOException | Lost error) {
            throw new RuntimeException("cliquescope cannot run " + settings.python() + ": "
                    + error.getMessage() + "\nHint: install the cliquescope package where Neo4j's "
                    + "user can read it, and run `cliquescope plugin install NEO4J_HOME` from there. "
                    + "That sets CLIQUESCOPE_PYTHON in " + settings.file() + ".");
        } finally {
            if (worker != null && worker.greeting == null) {
                worker.end();
            }
        }
        if (!Procedures.FINGERPRINT.equals(worker.greeting.get("fingerprint"))) {
            worker.end();
            throw new RuntimeException("This jar was not made by the cliquescope "
                    + worker.greeting.get("version") + " in " + settings.python()
                    + "\nHint: run `cliquescope plugin install NEO4J_HOME`, and restart Neo4j.");
        }
        return worker;
    }

    private static Thread daemon(Runnable work) {
        var thread = new Thread(work, "cliquescope-worker-stream");
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private void readFrames() {
        try {
            try (var output = new DataInputStream(process.getInputStream())) {
                for (int size; (size = output.readInt()) > 0 && size < MAX_FRAME_BYTES; ) {
                    var frame = new byte[size];
                    output.readFully(frame);
                    frames.put(frame);
                }
            } catch (IOException ended) {
                // The call reports it, with the exit code.
            } finally {
                frames.put(CLOSED);
            }
        } catch (InterruptedException abandoned) {
            // Nobody waits for frames any more.
        }
    }

    private void readErrors() {
        try (var errors = process.errorReader(StandardCharsets.UTF_8)) {
            for (String line; (line = errors.readLine()) != null; ) {
                lastError = line.isBlank() ? lastError : line;
            }
        } catch (IOException ended) {
            // The last line is all that is needed.
        }
    }

    void send(byte[] frame, int size) {
        try {
            input.writeInt(size);
            input.write(frame, 0, size);
            input.flush();
        } catch (IOException error) {
            throw lost();
        }
    }

    void send(Object value) {
        var frame = Json.encode(value);
        send(frame, frame.length);
    }

    /** Throws within moments once the transaction is terminated or has timed out. */
    ByteBuffer receive(TerminationGuard guard) {
        try {
            byte[] frame;
            do {
                guard.check();
            } while ((frame = frames.poll(50, TimeUnit.MILLISECONDS)) == null);
            if (frame == CLOSED) {
                throw lost();
            }
            return ByteBuffer.wrap(frame);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new RuntimeException("The call was interrupted");
        }
    }

    private Lost lost() {
        try {
            process.waitFor(1, TimeUnit.SECONDS);
            errorReader.join(1000);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
        var how = process.isAlive() ? "sent what it should not" : "ended with code " + process.exitValue();
        return new Lost("The cliquescope worker " + how + (lastError.isEmpty() ? "" : ": " + lastError));
    }

    boolean isAlive() {
        return process.isAlive();
    }

    void end() {
        process.destroyForcibly();
        frames.clear();
        frameReader.interrupt();
    }
}
