package cliquescope;

import java.lang.reflect.Array;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetTime;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.time.temporal.TemporalAmount;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.spatial.Point;

/** Values for the worker. Whatever JSON lacks, maps included, is an object of one entry. */
final class Json {
    private static final int MAX_DEPTH = 100;
    private final StringBuilder text = new StringBuilder();

    private Json() {}

    static byte[] encode(Object value) {
        var json = new Json();
        json.add(value, 0);
        return json.text.toString().getBytes(StandardCharsets.UTF_8);
    }

    @SuppressWarnings({"deprecation", "removal"})
    private void add(Object value, int depth) {
        if (depth > MAX_DEPTH) {
            throw new RuntimeException("A value nests too deep; the limit is " + MAX_DEPTH / 3);
        } else if (value instanceof Long number) {
            text.append(number.longValue());
        } else if (value instanceof Number || value instanceof Boolean || value == null) {
            text.append(value instanceof Float single ? (Object) single.doubleValue() : value);
        } else if (value instanceof String || value instanceof Character) {
            quote(value.toString());
        } else if (value instanceof Node node) {
            tagged("node", node.getId(), depth);
        } else if (value instanceof Point point) {
            tagged("point", List.of(point.getCRS().getCode(), point.getCoordinate().getCoordinate()), depth);
        } else if (value instanceof Map<?, ?> map) {
            var pairs = map.entrySet().stream().map(each -> new Object[] {each.getKey(), each.getValue()});
            tagged("map", pairs.toList(), depth);
        } else if (value instanceof Iterable<?> items) {
            text.append('[');
            int start = text.length();
            for (var item : items) {
                text.append(text.length() > start ? "," : "");
                add(item, depth + 1);
            }
            text.append(']');
        } else if (value instanceof byte[] bytes) {
            tagged("other", HexFormat.of().formatHex(bytes), depth);
        } else if (value.getClass().isArray()) {
            var places = IntStream.range(0, Array.getLength(value));
            add(places.mapToObj(place -> Array.get(value, place)).toList(), depth);
        } else if (value instanceof TemporalAmount amount) {
            var units = Stream.of(ChronoUnit.MONTHS, ChronoUnit.DAYS, ChronoUnit.SECONDS, ChronoUnit.NANOS);
            List<?> known = amount.getUnits();
            tagged("duration", units.map(unit -> known.contains(unit) ? amount.get(unit) : 0).toList(), depth);
        } else if (value instanceof ZonedDateTime moment) {
            tagged("datetime", moment.toOffsetDateTime().toString(), depth);
        } else {
            var kind = value instanceof LocalDateTime ? "datetime"
                    : value instanceof LocalDate ? "date"
                    : value instanceof LocalTime || value instanceof OffsetTime ? "time" : "other";
            tagged(kind, value.toString(), depth);
        }
    }

    private void tagged(String kind, Object value, int depth) {
        text.append("{\"").append(kind).append("\":");
        add(value, depth + 1);
        text.append('}');
    }

    private void quote(String string) {
        text.append('"');
        for (int place = 0; place < string.length(); place++) {
            char each = string.charAt(place);
            if (each < ' ' || each == '"' || each == '\\') {
                text.append(each < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(each));
            } else {
                text.append(each);
            }
        }
        text.append('"');
    }
}
