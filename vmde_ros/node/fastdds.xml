<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment, 549 kB, is smaller than one cloud. What does not fit
     is dropped, and sent again seconds later. The node loads this profile by itself. It acts on
     the publisher, so give it to a camera driver that publishes raw images, too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <!-- 16 MiB. Three of them fit in the /dev/shm that a container gets by default. -->
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="vmde" is_default_profile="true">
    <rtps>
      <!-- The built-in transports stay, and with them every limit on discovery. -->
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <!-- A stopped subscriber holds on to 512 fragments. At the default 64 kB they would fill
           the segment, and nobody else would get a large message again. -->
      <propertiesPolicy>
        <properties>
          <property>
            <name>fastdds.max_message_size</name>
            <value>16384</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>
