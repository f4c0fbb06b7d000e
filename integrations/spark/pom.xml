<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.narrowcast</groupId>
    <artifactId>narrowcast-parent</artifactId>
    <version>0.2.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>narrowcast-spark</artifactId>
  <name>Narrowcast for Spark</name>
  <description>Collectives inside a Spark stage, and narrow columns. One jar serves Spark 3.5 and 4</description>

  <properties>
    <!-- Spark starts its executors from here. -->
    <spark.home>${project.build.directory}/spark-home</spark.home>
    <scala.release>2.12.18</scala.release>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.narrowcast</groupId>
      <artifactId>narrowcast-platform</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_${scala.version}</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_${scala.version}</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.scala-lang</groupId>
      <artifactId>scala-compiler</artifactId>
      <version>${scala.release}</version>
      <scope>test</scope>
      <!-- Spark brings these, and its executors need them. -->
      <exclusions>
        <exclusion>
          <groupId>org.scala-lang</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.scala-lang.modules</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>org.narrowcast.spark</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>process-test-resources</phase>
            <goals>
              <goal>copy-dependencies</goal>
            </goals>
            <configuration>
              <includeScope>provided</includeScope>
              <prependGroupId>true</prependGroupId>
              <outputDirectory>${spark.home}/jars</outputDirectory>
              <silent>true</silent>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <argLine>@${project.basedir}/../../scripts/spark-jvm.options -XX:TieredStopAtLevel=1</argLine>
          <environmentVariables>
            <JAVA_HOME>${java.home}</JAVA_HOME>
            <SPARK_HOME>${spark.home}</SPARK_HOME>
            <SPARK_LOCAL_IP>127.0.0.1</SPARK_LOCAL_IP>
            <SPARK_LOCAL_HOSTNAME>127.0.0.1</SPARK_LOCAL_HOSTNAME>
            <SPARK_SCALA_VERSION>${scala.version}</SPARK_SCALA_VERSION>
          </environmentVariables>
          <!-- Before the package phase, the native jars do not exist yet. -->
          <additionalClasspathElements>
            <element>${project.basedir}/../../target/native/lib</element>
          </additionalClasspathElements>
        </configuration>
      </plugin>
      <!-- The bundle is the one jar to give spark-submit. It has its own Gson, as Spark's is older. -->
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <shadedArtifactAttached>true</shadedArtifactAttached>
              <shadedClassifierName>bundle</shadedClassifierName>
              <relocations>
                <relocation>
                  <pattern>com.google.gson</pattern>
                  <shadedPattern>org.narrowcast.internal.gson</shadedPattern>
                </relocation>
              </relocations>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
            <configuration>
              <useModulePath>false</useModulePath>
              <systemPropertyVariables>
                <bundle>${project.build.directory}/${project.build.finalName}-bundle.jar</bundle>
              </systemPropertyVariables>
              <environmentVariables>
                <JAVA_HOME>${java.home}</JAVA_HOME>
                <SPARK_HOME>${spark.home}</SPARK_HOME>
                <SPARK_SCALA_VERSION>${scala.version}</SPARK_SCALA_VERSION>
              </environmentVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <!-- Tests the classes that an earlier build compiled against Spark 3.5, as users get them. -->
      <id>spark4</id>
      <properties>
        <spark.version>4.3.0</spark.version>
        <scala.version>2.13</scala.version>
        <scala.release>2.13.18</scala.release>
        <spark.home>${project.build.directory}/spark4-home</spark.home>
        <maven.main.skip>true</maven.main.skip>
      </properties>
    </profile>
  </profiles>
</project>
