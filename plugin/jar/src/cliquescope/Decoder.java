package cliquescope;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetTime;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.time.temporal.Temporal;
import java.time.temporal.TemporalAmount;
import java.time.temporal.TemporalUnit;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.neo4j.graphdb.Transaction;

/** Values from the worker, each a letter and its content. Arrays are unpacked as they are read. */
@SuppressWarnings({"deprecation", "removal"})
record Decoder(ByteBuffer frame, Transaction transaction) {
    static Object decode(ByteBuffer frame, Transaction transaction) {
        return new Decoder(frame, transaction).next();
    }

    private Object next() {
        return switch (frame.get()) {
            case '0' -> null;
            case 'b' -> frame.get() != 0;
            case 'i' -> frame.getLong();
            case 'f' -> frame.getDouble();
            case 's' -> string();
            case 'n' -> transaction.getNodeById(frame.getLong());
            case 'd' -> LocalDate.parse(string());
            case 't' -> LocalTime.parse(string());
            case 'o' -> OffsetTime.parse(string());
            case 'g' -> point(next());
            case 'w' -> LocalDateTime.parse(string());
            case 'z' -> ZonedDateTime.parse(string());
            case 'p' -> new Span(List.of(frame.getLong(), frame.getLong(), frame.getLong(), frame.getLong()));
            case 'l' -> list();
            case 'm' -> map();
            case 'I' -> array(frame::getLong);
            case 'F' -> array(frame::getDouble);
            case 'N' -> array(place -> nodeOrNull(frame.getLong(place)));
            case 'R' -> table();
            case 'M' -> mapsByColumn();
            default -> throw new Worker.Lost("The cliquescope worker sent what it should not");
        };
    }

    private Object nodeOrNull(long id) {
        return id < 0 ? null : transaction.getNodeById(id);
    }

    /** The public API has no other way to make one. */
    private Object point(Object entries) {
        try (var result = transaction.execute("RETURN point($entries) AS p", Map.of("entries", entries))) {
            return result.next().get("p");
        }
    }

    private String string() {
        var bytes = new byte[frame.getInt()];
        frame.get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    private List<Object> list() {
        List<Object> items = new ArrayList<>();
        for (int left = frame.getInt(); left > 0; left--) {
            items.add(next());
        }
        return items;
    }

    private Map<String, Object> map() {
        Map<String, Object> entries = new LinkedHashMap<>();
        for (int left = frame.getInt(); left > 0; left--) {
            entries.put((String) next(), next());
        }
        return entries;
    }

    private List<Object> array(IntFunction<Object> itemAt) {
        int size = frame.getInt();
        int start = frame.position();
        frame.position(start + size * Long.BYTES);
        return lazy(size, index -> itemAt.apply(start + index * Long.BYTES));
    }

    private List<Object> table() {
        int width = frame.getInt();
        var cells = (List<?>) next();
        return lazy(cells.size() / width, row -> new ArrayList<>(cells.subList(row * width, (row + 1) * width)));
    }

    private List<Object> mapsByColumn() {
        var columns = (Map<?, ?>) next();
        int size = ((List<?>) columns.values().iterator().next()).size();
        return lazy(size, row -> {
            Map<String, Object> entries = new LinkedHashMap<>();
            columns.forEach((name, values) -> entries.put((String) name, ((List<?>) values).get(row)));
            return entries;
        });
    }

    private static List<Object> lazy(int size, IntFunction<Object> item) {
        return new AbstractList<>() {
            @Override
            public Object get(int index) {
                return item.apply(index);
            }

            @Override
            public int size() {
                return size;
            }
        };
    }

    /** Java has no duration of both months and seconds. Neo4j reads one unit by unit. */
    private record Span(List<Long> amounts) implements TemporalAmount {
        @Override
        public List<TemporalUnit> getUnits() {
            return List.of(ChronoUnit.MONTHS, ChronoUnit.DAYS, ChronoUnit.SECONDS, ChronoUnit.NANOS);
        }

        @Override
        public long get(TemporalUnit unit) {
            return amounts.get(getUnits().indexOf(unit));
        }

        @Override
        public Temporal addTo(Temporal moment) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Temporal subtractFrom(Temporal moment) {
            throw new UnsupportedOperationException();
        }
    }
}
