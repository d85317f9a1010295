package cliquescope;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.NotFoundException;
import org.neo4j.graphdb.ResourceIterator;
import org.neo4j.graphdb.Transaction;
import org.neo4j.graphdb.schema.ConstraintType;
import org.neo4j.graphdb.security.AuthorizationViolationException;
import org.neo4j.procedure.TerminationGuard;

/** The reads and writes that a worker may ask for. Numeric ids hold for the transaction. */
@SuppressWarnings({"deprecation", "removal"})
record Graph(Transaction transaction, TerminationGuard guard) {
    private static final int TYPE_SHIFT = 48;

    /** Sends lists of ids in small frames, each list followed by an empty frame. */
    private final class Ids {
        private final Worker worker;
        private final byte[] bytes = new byte[1 << 16];
        private final ByteBuffer buffer = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);

        Ids(Worker worker) {
            this.worker = worker;
        }

        void add(long id) {
            if (!buffer.putLong(id).hasRemaining()) {
                flush();
            }
        }

        void flush() {
            guard.check();
            worker.send(bytes, buffer.position());
            buffer.clear();
        }

        void end() {
            if (buffer.position() > 0) {
                flush();
            }
            flush();
        }

        void addAll(ResourceIterator<Node> nodes) {
            try (nodes) {
                while (nodes.hasNext()) {
                    add(nodes.next().getId());
                }
            }
            end();
        }
    }

    void scan(Worker worker) {
        var ids = new Ids(worker);
        var labels = listed(transaction.getAllLabels());
        worker.send(labels.stream().map(label -> label.name()).toList());
        try (var nodes = transaction.getAllNodes()) {
            ids.addAll(nodes.iterator());
        }
        labels.forEach(label -> ids.addAll(transaction.findNodes(label)));
        Map<String, Long> types = new LinkedHashMap<>();
        try (var relationships = transaction.getAllRelationships()) {
            String last = null;
            long number = 0;
            for (var relationship : relationships) {
                var type = relationship.getType().name();
                if (!type.equals(last)) {
                    number = types.computeIfAbsent(last = type, name -> (long) types.size());
                }
                ids.add(relationship.getStartNodeId());
                ids.add(number << TYPE_SHIFT | relationship.getEndNodeId());
            }
        }
        ids.end();
        worker.send(List.of(types.keySet(), uniqueProperties()));
        worker.send(transaction.getAllPropertyKeys());
    }

    private List<List<String>> uniqueProperties() {
        List<List<String>> found = new ArrayList<>();
        try {
            for (var each : transaction.schema().getConstraints()) {
                var names = listed(each.getPropertyKeys());
                var type = each.getConstraintType();
                if ((type == ConstraintType.UNIQUENESS || type == ConstraintType.NODE_KEY) && names.size() == 1) {
                    found.add(List.of(each.getLabel().name(), names.get(0)));
                }
            }
        } catch (AuthorizationViolationException notForThisUser) {
            return List.of();
        }
        return found;
    }

    List<Object> get(String name, List<?> ids) {
        List<Object> values = new ArrayList<>(ids.size());
        for (var id : ids) {
            try {
                values.add(transaction.getNodeById((Long) id).getProperty(name, null));
            } catch (NotFoundException deletedSince) {
                values.add(null);
            }
        }
        return values;
    }

    void lock(Long id) {
        try {
            if (id != null) {
                transaction.acquireWriteLock(transaction.getNodeById(id));
            }
        } catch (NotFoundException deletedSince) {
            throw new RuntimeException("The graph has changed during the call; run it again");
        }
    }

    void set(String name, List<?> ids, List<?> values) {
        for (int row = 0; row < ids.size(); row++) {
            try {
                var node = transaction.getNodeById((Long) ids.get(row));
                var value = values.get(row);
                if (value == null) {
                    node.removeProperty(name);
                } else {
                    node.setProperty(name, value instanceof List<?> list ? list.toArray(new Long[0]) : value);
                }
            } catch (NotFoundException deletedSince) {
                continue;
            }
        }
    }

    @SuppressWarnings("unchecked")
    List<Object> run(String statement, Map<?, ?> parameters) {
        List<Object> rows = new ArrayList<>();
        try (var result = transaction.execute(statement, (Map<String, Object>) parameters)) {
            result.forEachRemaining(row -> rows.add(result.columns().stream().map(row::get).toList()));
        }
        return rows;
    }

    private static <Item> List<Item> listed(Iterable<Item> items) {
        List<Item> list = new ArrayList<>();
        items.forEach(list::add);
        return list;
    }
}
