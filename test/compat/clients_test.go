package compat_test

import (
	"strings"

	"github.com/presto-gateway/gateway/internal/testkit/lab"
)

// client is a row of the matrix. It must pass every check that cannot does not name.
type client struct {
	name    string
	pin     string // its package, in the file that pins its version
	main    bool   // it runs on the newest engines too
	engine  lab.Engine
	folder  string // under drivers/
	command []string
	forgets []string          // the checks that it passes only with a stored session
	cannot  map[string]string // the reason, by check
}

func clients() []client {
	const (
		noSpooling   = "The client does not speak the spooling protocol, and gets its rows in pages."
		java         = "../runtimes/env/bin/java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow "
		python       = "env/bin/python driver.py "
		node, script = "node driver.js ", "bash driver.sh "
	)
	everything := []string{"USE", "SET SESSION", "PREPARE", "Transaction"}
	return []client{
		{name: "Presto JDBC", pin: "presto-jdbc", main: true, engine: lab.Presto, folder: "java", command: strings.Fields(java + "-cp .:presto-jdbc.jar Driver presto")},
		{name: "Presto CLI", pin: "presto-cli", main: true, engine: lab.Presto, folder: "shell", command: strings.Fields(script + "cli presto")},
		{name: "presto-python-client", pin: "presto-python-client", main: true, engine: lab.Presto, folder: "python", command: strings.Fields(python + "presto_python_client"),
			forgets: []string{"USE", "PREPARE"}},
		{name: "PyHive", pin: "PyHive", engine: lab.Presto, folder: "python", command: strings.Fields(python + "pyhive"),
			forgets: []string{"USE", "PREPARE", "Transaction"}},
		{name: "npm presto-client", pin: "presto-client", engine: lab.Presto, folder: "node", command: strings.Fields(node + "presto-client"),
			forgets: everything},
		{name: "curl to Presto", pin: "curl", engine: lab.Presto, folder: "shell", command: strings.Fields(script + "curl_loop Presto"),
			forgets: everything},

		{name: "Trino JDBC", pin: "trino-jdbc", main: true, engine: lab.Trino, folder: "java", command: strings.Fields(java + "-cp .:trino-jdbc.jar Driver trino")},
		{name: "Trino CLI", pin: "trino-cli", main: true, engine: lab.Trino, folder: "shell", command: strings.Fields(script + "cli trino")},
		{name: "trino-python-client", pin: "trino", main: true, engine: lab.Trino, folder: "python", command: strings.Fields(python + "trino_python_client")},
		{name: "SQLAlchemy", pin: "SQLAlchemy", engine: lab.Trino, folder: "python", command: strings.Fields(python + "sqlalchemy"),
			cannot: because("SQLAlchemy has no call that cancels a statement.", "Cancel", "Cancel in queue")},
		{name: "trino-go-client", pin: "trino-go-client", engine: lab.Trino, folder: "go", command: []string{"./driver"},
			forgets: []string{"USE", "SET SESSION", "PREPARE"}},
		{name: "npm trino-client", pin: "trino-client", engine: lab.Trino, folder: "node", command: strings.Fields(node + "trino-client"),
			forgets: []string{"SET SESSION", "Transaction"}, cannot: because(noSpooling, "Spooling", "Heartbeats")},
		{name: "curl to Trino", pin: "curl", engine: lab.Trino, folder: "shell", command: strings.Fields(script + "curl_loop Trino"),
			forgets: everything, cannot: because(noSpooling, "Spooling", "Heartbeats")},
	}
}

func because(reason string, checks ...string) map[string]string {
	reasons := map[string]string{}
	for _, name := range checks {
		reasons[name] = reason
	}
	return reasons
}
