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

  <artifactId>narrowcast-platform</artifactId>
  <name>Narrowcast platform</name>
  <description>The one dependency for the CPU: the library and its native code</description>

  <dependencies>
    <dependency>
      <groupId>org.narrowcast</groupId>
      <artifactId>narrowcast</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.narrowcast</groupId>
      <artifactId>narrowcast</artifactId>
      <version>${project.version}</version>
      <classifier>${narrowcast.host}</classifier>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>arm64</id>
      <dependencies>
        <dependency>
          <groupId>org.narrowcast</groupId>
          <artifactId>narrowcast</artifactId>
          <version>${project.version}</version>
          <classifier>linux-arm64</classifier>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>laptops</id>
      <dependencies>
        <dependency>
          <groupId>org.narrowcast</groupId>
          <artifactId>narrowcast</artifactId>
          <version>${project.version}</version>
          <classifier>windows-x86_64</classifier>
        </dependency>
        <dependency>
          <groupId>org.narrowcast</groupId>
          <artifactId>narrowcast</artifactId>
          <version>${project.version}</version>
          <classifier>macosx-arm64</classifier>
        </dependency>
        <dependency>
          <groupId>org.narrowcast</groupId>
          <artifactId>narrowcast</artifactId>
          <version>${project.version}</version>
          <classifier>macosx-x86_64</classifier>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
