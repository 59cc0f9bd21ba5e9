# Sourced with a colcon workspace: shows Python the libraries that pip put in its .simreal_venv.
# Activating that would not do, since `ros2` and `colcon` always run on the system's Python.

_simreal_install="$COLCON_CURRENT_PREFIX"
# Without --merge-install, the package has a folder of its own in there.
[ -f "$_simreal_install/.colcon_install_layout" ] || _simreal_install="${_simreal_install%/*}"
export SIMREAL_VENV="${_simreal_install%/*}/.simreal_venv"

for _simreal_python in "$COLCON_CURRENT_PREFIX"/lib/python3*; do
  _simreal_libraries="$SIMREAL_VENV/lib/${_simreal_python##*/}/site-packages"
  case ":${PYTHONPATH-}:" in
    *":$_simreal_libraries:"*) ;;
    *) export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$_simreal_libraries" ;;
  esac
done
unset _simreal_install _simreal_python _simreal_libraries
