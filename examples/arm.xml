<mujoco model="two_joint_arm">
  <!-- A small arm with a position servo in each joint, as it might come from its drawings.
       Lengths and masses are right. Gains, damping, friction and armature are guesses. -->
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" range="-120 120" damping="0.2" frictionloss="0.02" armature="0.01"/>
    <geom type="capsule" size="0.02" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="column" fromto="0 0 0 0 0 0.5"/>
    <body name="upper_arm" pos="0 0 0.5">
      <joint name="shoulder"/>
      <geom fromto="0 0 0 0.25 0 0" mass="0.5"/>
      <body name="forearm" pos="0.25 0 0">
        <joint name="elbow"/>
        <geom fromto="0 0 0 0.2 0 0" mass="0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder" kp="30"/>
    <position name="elbow" joint="elbow" kp="15"/>
  </actuator>
</mujoco>
