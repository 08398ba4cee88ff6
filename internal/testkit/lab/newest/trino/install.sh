# Assembles a server in this folder. The argument is the folder of a JDK's programs.
set -eu
cd "$(dirname "$0")"
jdk=$1

fetch() { mvn -B -q dependency:copy-dependencies -Dmodule="$1" -DoutputDirectory="$2"; }

# A plugin's own jar does not name the class to load.
plugin() {
  fetch "trino-$1" "plugin/$1"
  mkdir -p META-INF/services
  echo "io.trino.plugin.$1.$2" >META-INF/services/io.trino.spi.Plugin
  "$jdk/jar" --create --file "plugin/$1/services.jar" META-INF
}

fetch trino-main lib
plugin tpch TpchPlugin
plugin memory MemoryPlugin
"$jdk/javac" -cp 'lib/*' -d classes TrinoServer.java
"$jdk/jar" --create --file lib/launcher.jar -C classes .
