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

  <artifactId>narrowcast-bom</artifactId>
  <packaging>pom</packaging>
  <name>Narrowcast bill of materials</name>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast-platform</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast-platform-gpu</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast-cuda</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast-spark</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast-djl</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast</artifactId>
        <version>${project.version}</version>
        <classifier>linux-x86_64</classifier>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast</artifactId>
        <version>${project.version}</version>
        <classifier>linux-x86_64-gpu</classifier>
      </dependency>
      <dependency>
        <groupId>org.narrowcast</groupId>
        <artifactId>narrowcast</artifactId>
        <version>${project.version}</version>
        <classifier>linux-arm64</classifier>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <plugins>
      <!-- Installed without its parent, so that importing it pins only Narrowcast's own versions. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>flatten-maven-plugin</artifactId>
        <configuration>
          <flattenMode>bom</flattenMode>
          <pomElements>
            <properties>remove</properties>
            <dependencies>remove</dependencies>
          </pomElements>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
