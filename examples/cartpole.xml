<mujoco model="cartpole">
  <!-- The values are guesses. The pole is upright at 0. -->
  <option timestep="0.005" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <worldbody>
    <body name="cart" pos="0 0 1">
      <joint name="slider" type="slide" axis="1 0 0" damping="0.1"/>
      <geom type="box" size="0.08 0.05 0.04" mass="0.8"/>
      <body name="pole">
        <joint name="hinge" axis="0 1 0" damping="0.001"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.5" size="0.008" mass="0.12"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="motor" joint="slider" ctrlrange="-20 20"/>
  </actuator>
</mujoco>
