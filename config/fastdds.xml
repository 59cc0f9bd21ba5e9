<?xml version="1.0" encoding="UTF-8"?>
<!-- Switches off Fast DDS 3's type lookup service: see "The network" in docs/box/running.md. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="simreal_ros" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <property>
            <name>fastdds.type_propagation</name>
            <value>registration_only</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>
