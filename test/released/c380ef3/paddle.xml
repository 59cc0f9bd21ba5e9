<mujoco model="paddle">
  <!-- The bundled paddle, with a position servo. -->
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <worldbody>
    <body name="base_link">
      <body name="paddle" pos="0 0 0.04">
        <inertial pos="0.23 0 0" mass="0.06" diaginertia="5e-6 0.001 0.001"/>
        <joint name="swing" range="-1.6 1.6" armature="0.004" damping="0.3"/>
        <geom size="0.015" pos="0.4 -0.015 -0.02"/>
        <body name="paddle_tip" pos="0.4 0 -0.02"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="swing" kp="20"/>
  </actuator>
</mujoco>
