import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Properties;
import java.util.Scanner;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * A KDC, and a cluster that takes only Kerberos and has two live NameNodes, all on loopback.
 *
 * <p>Its one argument is a folder that holds {@code a.lzo}. It copies that file to {@code /data}, as
 * {@code a.lzo} and as {@code open.lzo}, which stays open. It adds {@code krb5.conf} and the keytabs
 * of {@code ann}, who owns those files, and {@code bob} to the folder. Then it prints the NameNodes'
 * ports. Each line of its input swaps their roles, and the end of its input stops it.
 */
public final class SecureCluster {
  private static final String SERVICE = "hdfs/localhost@EXAMPLE.COM";

  private SecureCluster() {}

  public static void main(String[] arguments) throws Exception {
    File folder = new File(arguments[0]);
    startKdc(folder);
    Configuration settings = settings(folder);
    UserGroupInformation.setConfiguration(settings);
    UserGroupInformation.loginUserFromKeytab(SERVICE, folder + "/hdfs.keytab");
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(settings, new File(folder, "hdfs"))
            .nnTopology(MiniDFSNNTopology.simpleHATopology())
            .build();
    cluster.transitionToActive(0);
    addFiles(cluster.getFileSystem(0), Files.readAllBytes(new File(folder, "a.lzo").toPath()));
    System.out.println("ready " + cluster.getNameNodePort(0) + " " + cluster.getNameNodePort(1));

    Scanner input = new Scanner(System.in);
    for (int active = 0; input.hasNextLine(); active = 1 - active) {
      input.nextLine();
      cluster.transitionToStandby(active);
      cluster.transitionToActive(1 - active);
      System.out.println("ready");
    }
    Runtime.getRuntime().halt(0);
  }

  private static void startKdc(File folder) throws Exception {
    Properties settings = MiniKdc.createConf();
    settings.setProperty(MiniKdc.KDC_BIND_ADDRESS, "127.0.0.1");
    MiniKdc kdc = new MiniKdc(settings, folder);
    kdc.start();
    kdc.createPrincipal(new File(folder, "hdfs.keytab"), "hdfs/localhost", "HTTP/localhost");
    kdc.createPrincipal(new File(folder, "ann.keytab"), "ann");
    kdc.createPrincipal(new File(folder, "bob.keytab"), "bob");
    Files.writeString(
        new File(folder, "krb5.conf").toPath(),
        String.join(
            "\n",
            "[libdefaults]",
            "default_realm = EXAMPLE.COM",
            "udp_preference_limit = 1",
            "dns_lookup_kdc = false",
            "dns_lookup_realm = false",
            "dns_canonicalize_hostname = false",
            "[realms]",
            "EXAMPLE.COM = {",
            "kdc = 127.0.0.1:" + kdc.getPort(),
            "}\n"));
  }

  private static Configuration settings(File folder) {
    Configuration settings = new HdfsConfiguration();
    settings.set("hadoop.security.authentication", "kerberos");
    for (String server : new String[] {"dfs.namenode", "dfs.datanode"}) {
      settings.set(server + ".kerberos.principal", SERVICE);
      settings.set(server + ".keytab.file", folder + "/hdfs.keytab");
    }
    settings.set("dfs.web.authentication.kerberos.principal", "HTTP/localhost@EXAMPLE.COM");
    settings.setBoolean("dfs.block.access.token.enable", true);
    settings.set("dfs.data.transfer.protection", "privacy");
    // Else a secure DataNode asks for privileged ports, or for HTTPS.
    settings.setBoolean("ignore.secure.ports.for.testing", true);
    return settings;
  }

  private static void addFiles(FileSystem hdfs, byte[] bytes) throws Exception {
    FSDataOutputStream open = hdfs.create(new Path("/data/open.lzo"));
    open.write(bytes);
    open.hflush();
    try (OutputStream closed = hdfs.create(new Path("/data/a.lzo"))) {
      closed.write(bytes);
    }
    hdfs.setOwner(new Path("/data"), "ann", null);
    hdfs.setPermission(new Path("/data"), new FsPermission("700"));
  }
}
