# Assembles a server in this folder. The argument is the folder of a JDK's programs.
set -eu
cd "$(dirname "$0")"
jdk=$1

mvn -B -q dependency:copy-dependencies -Dmodule=presto-main -DoutputDirectory=lib
mvn -B -q dependency:copy-dependencies -Dmodule=presto-tpch -DoutputDirectory=plugin/tpch

# A plugin's own jar does not name the class to load.
mkdir -p META-INF/services
echo com.facebook.presto.tpch.TpchPlugin >META-INF/services/com.facebook.presto.spi.Plugin
"$jdk/jar" --create --file plugin/tpch/services.jar META-INF

# Presto has its main class. The empty jar marks the installation as whole.
"$jdk/jar" --create --file lib/launcher.jar pom.xml
