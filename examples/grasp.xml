<mujoco model="grasp">
  <option integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default><joint type="slide" damping="5"/><position kp="400" kv="20"/><geom type="box"/></default>
  <worldbody>
    <geom type="plane" size="1 1 .1"/>
    <body name="hand" pos="0 0 .2" gravcomp="1">
      <joint name="x" axis="1 0 0"/><joint name="y" axis="0 1 0"/><joint name="z" axis="0 0 1"/>
      <geom size=".05 .015 .005" pos="0 0 .04" mass=".5"/>
      <body pos="-.045 0 0"><joint name="left" axis="1 0 0"/><geom size=".004 .01 .02" mass=".03"/></body>
      <body pos=".045 0 0"><joint name="right" axis="-1 0 0"/><geom size=".004 .01 .02" mass=".03"/></body>
    </body>
    <body name="block" pos="0 0 .02"><freejoint/><geom size=".02 .02 .02" mass=".1"/></body>
  </worldbody>
  <actuator>
    <position joint="x"/><position joint="y"/><position joint="z"/><position joint="left"/><position joint="right"/>
  </actuator>
</mujoco>
