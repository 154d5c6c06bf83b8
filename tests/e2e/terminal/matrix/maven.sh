# shellcheck shell=bash disable=SC2154
# The plugins and JUnit are Debian's.
debian=/usr/share/maven-repo
publish() {
    ln -s $debian/* .
    for name in one two three; do
        mkdir -p source/$name own/$name/1
        echo "package $name; public class Name { public static String get() { return \"$name\"; } }" >source/$name/Name.java
        javac source/$name/Name.java
        jar -cf own/$name/1/$name-1.jar -C source $name
        echo "<project><modelVersion>4.0.0</modelVersion>$(coordinates own $name 1)</project>" >own/$name/1/$name-1.pom
    done
}
coordinates() { echo "<groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version>"; }
variables() { echo 'MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'; }
configure() {
    mkdir ~/.m2
    cat >~/.m2/settings.xml <<XML
<settings>
  <servers><server><id>other</id><username>me</username><password>dummy</password></server></servers>
  <mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>$url</url></mirror></mirrors>
</settings>
XML
}
plugin() {
    local versions=("$debian/org/apache/maven/plugins/maven-$1-plugin"/*)
    echo "<plugin>$(coordinates org.apache.maven.plugins "maven-$1-plugin" "${versions[0]##*/}")</plugin>"
}
create() {
    echo target >.gitignore
    mkdir -p src/test/java
    cat >pom.xml <<XML
<project>
  <modelVersion>4.0.0</modelVersion>$(coordinates own project 1)
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <build><plugins>$(plugin resources)$(plugin compiler)$(plugin surefire)</plugins></build>
  <dependencies><dependency>$(coordinates junit junit 4.x)</dependency>
  </dependencies>
</project>
XML
}
# Maven downloads what it needs as it goes.
install() { :; }
add() {
    sed -i "s,^  </dependencies>,<dependency>$(coordinates own "$1" 1)</dependency>\n&," pom.xml
    echo "public class $1Test { @org.junit.Test public void works() { assert $1.Name.get().equals(\"$1\"); } }" >"src/test/java/$1Test.java"
}
check() { mvn --batch-mode --no-transfer-progress -DforkCount=0 test | awk "{ print } /Tests run: $#, Failures: 0/ { ran = 1 } END { exit !ran }"; }
