package cliquescope;

import java.util.Map;
import java.util.stream.Stream;
import org.neo4j.graphdb.Transaction;
import org.neo4j.logging.Log;
import org.neo4j.procedure.Context;
import org.neo4j.procedure.Description;
import org.neo4j.procedure.Mode;
import org.neo4j.procedure.Name;
import org.neo4j.procedure.Procedure;
import org.neo4j.procedure.TerminationGuard;

/** The two procedures that have no declaration in Python. */
public class General {
    @Context public Transaction transaction;
    @Context public TerminationGuard guard;
    @Context public Log log;

    public record QueryRow(Map<String, Object> row) {}

    public record Status(Boolean ok, String message) {}

    @Procedure(name = "cliquescope.query", mode = Mode.READ)
    @Description("Run a cliquescope query, such as MATCH CLIQUE. Each row is a map of its columns.")
    @SuppressWarnings("unchecked")
    public Stream<QueryRow> query(
            @Name("text") String text,
            @Name(value = "params", defaultValue = "{}") Map<String, Object> params) {
        return new Call<>(transaction, guard, log, row -> new QueryRow((Map<String, Object>) row[0]))
                .run("query", text, params);
    }

    @Procedure(name = "cliquescope.status", mode = Mode.READ)
    @Description("Say whether the plugin can run, and if not, how to fix it.")
    public Stream<Status> status() {
        var call = new Call<>(transaction, guard, log, row -> new Status(true, (String) row[0]));
        try {
            return call.run("status");
        } catch (RuntimeException error) {
            guard.check();
            return Stream.of(new Status(false, error.getMessage()));
        }
    }
}
