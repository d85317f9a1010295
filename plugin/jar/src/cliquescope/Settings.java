package cliquescope;

import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * The workers' environment: part of the server's, and then a file beside the jar. Settings in
 * neo4j.conf would stop the server once the jar is removed.
 */
record Settings(Path file, Map<String, String> environment) {
    /** Leaves out the server's secrets, such as NEO4J_AUTH. */
    private static final String INHERITED = "(?i)PATH|HOME|USERPROFILE|SYSTEMROOT|LANG|LC_ALL|TMPDIR"
            + "|TE?MP|LD_LIBRARY_PATH|XDG_CACHE_HOME|(CLIQUESCOPE|NUMBA)_.*";

    static Settings read() {
        Map<String, String> environment = new HashMap<>(System.getenv());
        environment.keySet().removeIf(name -> !name.matches(INHERITED));
        try {
            var jar = Path.of(Settings.class.getProtectionDomain().getCodeSource().getLocation().toURI());
            var file = jar.resolveSibling("cliquescope.conf");
            if (Files.exists(file)) {
                for (var line : Files.readAllLines(file)) {
                    var parts = line.replace("\uFEFF", "").strip().split("\\s*=\\s*", 2);
                    if (parts.length == 2 && !parts[0].startsWith("#")) {
                        environment.put(parts[0], parts[1]);
                    } else if (!parts[0].isEmpty() && !parts[0].startsWith("#")) {
                        throw new RuntimeException(file + " has a line that is not NAME=value");
                    }
                }
            }
            return new Settings(file, environment);
        } catch (IOException | URISyntaxException error) {
            throw new RuntimeException("Cannot read cliquescope.conf: " + error);
        }
    }

    String python() {
        return environment.getOrDefault("CLIQUESCOPE_PYTHON", "python3");
    }

    int workers() {
        var text = environment.getOrDefault("CLIQUESCOPE_WORKERS", "4");
        if (!text.matches("[1-9][0-9]{0,3}")) {
            throw new RuntimeException("CLIQUESCOPE_WORKERS is '" + text + "'\nHint: set it to a "
                    + "whole number, 1 or more, in " + file + ".");
        }
        return Integer.parseInt(text);
    }
}
