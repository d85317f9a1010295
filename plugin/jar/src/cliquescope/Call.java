package cliquescope;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.neo4j.graphdb.NotFoundException;
import org.neo4j.graphdb.Transaction;
import org.neo4j.logging.Log;
import org.neo4j.procedure.TerminationGuard;

/** One call: answers the worker's requests from the caller's transaction, and yields its rows. */
final class Call<Row> extends Spliterators.AbstractSpliterator<Row> {
    /** A result up to this size frees its worker at once. A longer one is read as it is used. */
    private static final long READ_AHEAD_BYTES = 32 << 20;

    private final Transaction transaction;
    private final TerminationGuard guard;
    private final Log log;
    private final Function<Object[], Row> makeRow;
    private final Deque<List<?>> batches = new ArrayDeque<>();
    private Settings settings;
    private Worker worker;
    private boolean hasTurn;
    private long received;
    private List<?>[] columns = {List.of()};
    private int position;

    Call(Transaction transaction, TerminationGuard guard, Log log, Function<Object[], Row> makeRow) {
        super(Long.MAX_VALUE, Spliterator.ORDERED);
        this.transaction = transaction;
        this.guard = guard;
        this.log = log;
        this.makeRow = makeRow;
    }

    Stream<Row> run(Object... request) {
        settings = Pool.enter(guard);
        hasTurn = true;
        try {
            begin(request);
            while (worker != null && (batches.isEmpty() || received < READ_AHEAD_BYTES)) {
                step();
            }
        } catch (RuntimeException | Error error) {
            abandon();
            throw error;
        } finally {
            endTurn();
        }
        return StreamSupport.stream(this, false).onClose(this::abandon);
    }

    private void begin(Object[] request) {
        while (true) {
            worker = Pool.takeIdle();
            boolean wasIdle = worker != null;
            worker = wasIdle ? worker : Worker.start(settings, guard);
            try {
                worker.send(request);
                step();
                return;
            } catch (Worker.Lost error) {
                abandon();
                if (!wasIdle || received > 0) {
                    throw error;
                }
            }
        }
    }

    private void step() {
        var frame = worker.receive(guard);
        received += frame.limit();
        var message = (List<?>) Decoder.decode(frame, transaction);
        var graph = new Graph(transaction, guard);
        switch ((String) message.get(0)) {
            case "scan" -> graph.scan(worker);
            case "get" -> worker.send(graph.get((String) message.get(1), (List<?>) message.get(2)));
            case "run" -> worker.send(graph.run((String) message.get(1), (Map<?, ?>) message.get(2)));
            case "set" -> graph.set((String) message.get(1), (List<?>) message.get(2), (List<?>) message.get(3));
            case "writing" -> write((String) message.get(1), (Long) message.get(2));
            case "log" -> log.warn("%s", message.get(1));
            case "rows" -> batches.add((List<?>) message.get(1));
            default -> {
                Pool.giveBack(worker, settings);
                worker = null;
                if (message.get(1) != null) {
                    throw new RuntimeException((String) message.get(1));
                }
            }
        }
    }

    private void write(String ifTooLarge, Long lockedNode) {
        endTurn(); // Whoever holds a lock that it needs may be waiting for a turn.
        try {
            new Graph(transaction, guard).lock(lockedNode);
            while (worker != null) {
                step();
            }
        } catch (RuntimeException error) {
            for (Throwable cause = error; cause != null; cause = cause.getCause()) {
                if (cause.getClass().getSimpleName().startsWith("MemoryLimitExceeded")) {
                    throw new RuntimeException(ifTooLarge);
                }
            }
            throw error;
        }
    }

    @Override
    public boolean tryAdvance(Consumer<? super Row> action) {
        while (true) {
            if (position < columns[0].size()) {
                var values = new Object[columns.length];
                try {
                    for (int column = 0; column < values.length; column++) {
                        values[column] = columns[column].get(position);
                    }
                } catch (NotFoundException deletedSince) {
                    continue;
                } finally {
                    position++;
                }
                action.accept(makeRow.apply(values));
                return true;
            } else if (!batches.isEmpty()) {
                columns = batches.poll().toArray(new List<?>[0]);
                position = 0;
            } else if (worker != null) {
                step();
            } else {
                return false;
            }
        }
    }

    private void endTurn() {
        if (hasTurn) {
            hasTurn = false;
            Pool.leave();
        }
    }

    /** Ending the process is the one way that stops any computation. */
    private void abandon() {
        if (worker != null) {
            worker.end();
            worker = null;
        }
    }
}
