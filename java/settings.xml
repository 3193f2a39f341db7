<?xml version="1.0" encoding="UTF-8"?>
<!-- Hive's POMs name other repositories, which Maven would turn to. Everything comes from Central. -->
<settings>
  <mirrors>
    <mirror>
      <id>central</id>
      <mirrorOf>*</mirrorOf>
      <url>https://repo.maven.apache.org/maven2</url>
    </mirror>
  </mirrors>
</settings>
