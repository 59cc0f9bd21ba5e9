<mujoco><option timestep="0.005" integrator="implicitfast"/><worldbody><geom name="floor" type="plane" size="0 0 1"/>
<body name="base" pos="0 0 .05"><freejoint/><geom name="chassis" type="box" size=".12 .08 .02" pos="-.03 0 0" mass="2"/>
<geom name="caster" type="sphere" size=".02" pos="-.12 0 -.03" condim="1" priority="1" mass=".02"/>
<body name="lw" pos="0 .12 0"><joint name="left" axis="0 1 0" armature=".002"/><geom name="lw" type="sphere" size=".047" mass=".1"/></body>
<body name="rw" pos="0 -.12 0"><joint name="right" axis="0 1 0" armature=".002"/><geom name="rw" type="sphere" size=".047" mass=".1"/></body></body>
</worldbody><actuator><velocity name="left" joint="left" kv=".1" forcerange="-1 1"/><velocity name="right" joint="right" kv=".1" forcerange="-1 1"/></actuator></mujoco>