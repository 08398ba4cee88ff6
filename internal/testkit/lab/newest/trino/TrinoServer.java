package io.trino.server;

/** Stands in for the main class of a packaged server, which trino-main lacks. */
public final class TrinoServer {
    public static void main(String[] args) {
        new Server().start("483");
    }
}
