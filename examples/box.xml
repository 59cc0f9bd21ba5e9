<mujoco>
  <!-- The bundled gym's box on a floor, with MuJoCo's default contact. -->
  <worldbody>
    <geom name="floor" type="plane" size="6 1 0.1"/>
    <body name="box" pos="0 0 0.02">
      <freejoint/>
      <geom name="box" type="box" size="0.05 0.05 0.02" mass="0.2"/>
    </body>
  </worldbody>
</mujoco>
